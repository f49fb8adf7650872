out/features.h: features.py
	python $< > $@
