OBJECTS := $(patsubst src/%.c,out/%.o,$(sort $(wildcard src/*.c)))

out/libparts.a: $(OBJECTS)
	ar rcD $@ $^

out/%.o: src/%.c
	gcc -g -O2 -ffile-prefix-map=$(CURDIR)=. -c $< -o $@
