out/table.gz: table.txt
	gzip -c $< > $@
