%pair = type { i32, i32 }
@origin = internal global %pair zeroinitializer

define internal i32 @area(ptr byval(%pair) %size) {
  %h.at = getelementptr %pair, ptr %size, i32 0, i32 1
  %w = load i32, ptr %size
  %h = load i32, ptr %h.at
  %r = mul i32 %w, %h
  ret i32 %r
}

define internal i32 @edge(ptr byval(%pair) %size) {
  %h.at = getelementptr %pair, ptr %size, i32 0, i32 1
  store i32 2, ptr %h.at
  %w = load i32, ptr %size
  %h = load i32, ptr %h.at
  %r = add i32 %w, %h
  ret i32 %r
}

define i32 @measure() {
  %a = call i32 @area(ptr byval(%pair) @origin)
  %e = call i32 @edge(ptr byval(%pair) @origin)
  %r = sub i32 %a, %e
  ret i32 %r
}
