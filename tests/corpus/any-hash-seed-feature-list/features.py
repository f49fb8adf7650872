"""Writes a macro for each enabled feature."""
enabled = {"FMA", "HALF", "ATOMICS", "TENSOR", "WARP_SHUFFLE", "CLUSTERS"}
for feature in enabled:
    print(f"#define HAS_{feature} 1")
