int second(void) { return 1; }
