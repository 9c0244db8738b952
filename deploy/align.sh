#!/bin/bash
# Usage: align.sh FOLDER_OF_TASKS [OPTION]...
# Makes the file that DYAD_ALIGNMENT names, unless it is there. The options are `dyad align`'s.
set -eu
file=$DYAD_ALIGNMENT tasks=$1
shift
[ -s "$file" ] && exit
mkdir -p "$(dirname "$file")"

# Replicas start together, and two runs may differ in rounding. One aligns, and the others wait.
exec 3>"$file.lock"
flock 3
[ -s "$file" ] && exit

# The file appears only once it is whole, and is never replaced, even where a lock is not shared.
partial=$(mktemp "$file.XXXXXX")
trap 'rm -f "$partial"' EXIT
dyad align "$tasks"/*.jsonl --out "$partial" "$@"
[ -s "$file" ] || mv "$partial" "$file"
