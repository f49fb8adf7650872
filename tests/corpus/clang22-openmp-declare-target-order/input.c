float gain = 2, offset = 1, ceiling = 9;
int steps = 4, passes = 3, width = 8;
#pragma omp declare target enter(gain, offset, ceiling, steps, passes, width)
