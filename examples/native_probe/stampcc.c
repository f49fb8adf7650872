/* A toy compiler that reports its stages. Its second pass puts the process id into a label. */

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lockstep_probe.h"

static char ir[256] = "load x\nreturn x\n";

static void Capitalise(void) {
  for (char* at = ir; *at != '\0'; ++at) *at = (char)toupper(*at);
}

static void AddLabel(void) { sprintf(ir + strlen(ir), "end_%d:\n", (int)getpid()); }

static void AddPadding(void) { strcat(ir, "NOP\n"); }

static void Run(const char* name, void (*pass)(void)) {
  LockstepBeginStage(name);
  pass();
  LockstepStage(name, "main", ir, strlen(ir));
}

int main(void) {
  Run("capitalise", Capitalise);
  Run("add-label", AddLabel);
  Run("add-padding", AddPadding);
  FILE* file = fopen("out.s", "w");
  return file == NULL || fputs(ir, file) < 0 || fclose(file) != 0;
}
