const char* ScaleVersion() { return "scale 1.0, built on " __DATE__; }

const char* ScaleSource() { return __FILE__; }
