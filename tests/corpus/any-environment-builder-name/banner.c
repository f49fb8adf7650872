const char banner[] = "built by " BUILDER;
