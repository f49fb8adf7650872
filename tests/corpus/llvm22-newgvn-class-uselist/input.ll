declare void @emit(i32, i32)

define void @table(i32 %k) {
  %same0 = or i32 %k, 0
  call void @emit(i32 0, i32 %same0)
  %same1 = add i32 %k, 0
  call void @emit(i32 1, i32 %same1)
  %same2 = xor i32 %k, 0
  call void @emit(i32 2, i32 %same2)
  %same3 = mul i32 %k, 1
  call void @emit(i32 3, i32 %same3)
  %same4 = and i32 %k, -1
  call void @emit(i32 4, i32 %same4)
  %same5 = shl i32 %k, 0
  call void @emit(i32 5, i32 %same5)
  ret void
}
