#!/bin/sh
# Usage: use-mirror.sh CONFIG HOSTS-FOLDER LOGIN-FILE
# Makes containerd read the hosts folder, and gives it the login if there is one.
# The file is edited, since before version 2 an import replaces a plugin's whole section.
set -eu
config=$1
[ -s "$config" ] || echo 'version = 2' >"$config"

plugin=io.containerd.grpc.v1.cri
if grep -Eq '^version *= *[3-9]' "$config"; then
	plugin=io.containerd.cri.v1.images
fi

table="^[[:space:]]*\[plugins\.[\"']${plugin}[\"']\.registry\]"
if ! grep -q "$table" "$config"; then
	printf '\n[plugins."%s".registry]\n' $plugin >>"$config"
fi
sed -i -e "/$table/,/^[[:space:]]*\[/{/^[[:space:]]*config_path/d}" -e "/$table/a config_path = \"$2\"" "$config"

if [ -f "$3" ]; then
	chmod 600 "$config"
	echo >>"$config"
	sed "1s/PLUGIN/$plugin/" "$3" >>"$config"
	# A second run must not add the table twice.
	rm "$3"
fi
