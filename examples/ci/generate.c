#include <stdio.h>

int main(void) {
  printf("const int squares[] = {");
  for (int i = 0; i < 8; ++i) printf("%d, ", i * i);
  printf("};\n");
}
