out/banner.o: banner.c
	gcc -DBUILDER=\"$$(whoami)@$$(uname -n)\" -c $< -o $@
