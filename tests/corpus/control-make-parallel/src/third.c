int third(void) { return 2; }
