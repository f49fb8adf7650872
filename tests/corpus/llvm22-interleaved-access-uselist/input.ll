target triple = "aarch64-unknown-linux-gnu"

define <4 x i32> @left_channel(ptr %frames, ptr %peak) {
  %both = load <8 x i32>, ptr %frames
  %left = shufflevector <8 x i32> %both, <8 x i32> poison, <4 x i32> <i32 0, i32 2, i32 4, i32 6>
  %a = extractelement <8 x i32> %both, i32 0
  %b = extractelement <8 x i32> %both, i32 2
  %c = extractelement <8 x i32> %both, i32 4
  %d = extractelement <8 x i32> %both, i32 6
  %ab = or i32 %a, %b
  %cd = or i32 %c, %d
  %all = or i32 %ab, %cd
  store i32 %all, ptr %peak
  ret <4 x i32> %left
}
