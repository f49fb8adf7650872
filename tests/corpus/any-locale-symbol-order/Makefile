out/exports.map: names.txt
	sort $< > $@
