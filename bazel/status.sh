#!/bin/sh
echo "STABLE_COMMIT $(git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null || echo unknown)"
