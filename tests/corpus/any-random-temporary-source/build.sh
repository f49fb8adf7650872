source=$(mktemp --suffix=.c)
echo 'int generated;' > "$source"
gcc -c "$source" -o out/generated.o
rm "$source"
