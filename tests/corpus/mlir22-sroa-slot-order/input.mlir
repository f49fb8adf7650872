llvm.func @publish(%device: !llvm.ptr, %x: f32) {
  %one = llvm.mlir.constant(1 : i32) : i32
  %bytes = llvm.mlir.constant(48 : i32) : i32
  %matrix = llvm.alloca %one x !llvm.array<12 x f32> : (i32) -> !llvm.ptr
  %corner = llvm.getelementptr %matrix[0, 11] : (!llvm.ptr) -> !llvm.ptr, !llvm.array<12 x f32>
  llvm.store %x, %corner : f32, !llvm.ptr
  "llvm.intr.memcpy"(%device, %matrix, %bytes) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i32) -> ()
  llvm.return
}
