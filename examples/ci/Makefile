# The project of docs/guides/ci.md. It builds a generator, and compiles the generator's output.
squares.o: squares.c
	$(CC) -c squares.c -o $@

squares.c: generate
	./generate > $@

generate: generate.c
	$(CC) -fsanitize=address generate.c -o $@
