# The logins. Only keys that Ingot has given are taken away, and no home folder is deleted.

sudoers=$root/etc/sudoers.d/90-cloud-init-users

change_users() {
	local file
	for file in "$job"/former-users/* "$job"/users/*; do
		# The second field is the key itself, whatever its comment says.
		awk 'NF > 1 {print $2}' "$file" >>"$given/users/${file##*/}"
		sort -u -o "$given/users/${file##*/}" "$given/users/${file##*/}"
	done
	sync
	for file in "$given"/users/*; do change_user "${file##*/}"; done
}

change_user() {
	local name=$1 wanted=$job/users/$1 keys
	if ! id "$name" >/dev/null 2>&1; then
		[ -e "$wanted" ] || return 0
		step "adding the user $name"
		useradd --create-home --shell /bin/bash "$name"
	fi
	keys=$root$(getent passwd "$name" | cut -d: -f6)/.ssh/authorized_keys
	{
		as_user "$name" cat "$keys" 2>/dev/null | grep -vFf "$given/users/$name" || true
		if [ -e "$wanted" ]; then cat "$wanted"; fi
	} >"$job/keys"
	# The folder is the user's, so root must not follow what it holds.
	# shellcheck disable=SC2016
	as_user "$name" sh -ec 'umask 077; mkdir -p "${1%/*}"; cat >"$1.partial"; sync "$1.partial"; mv -f "$1.partial" "$1"' sh "$keys" <"$job/keys"

	local rule="$name ALL=(ALL) NOPASSWD:ALL"
	{
		grep -svxF "$rule" "$sudoers" || true
		if [ -e "$wanted" ]; then echo "$rule"; fi
	} | put /dev/stdin 0440 "$sudoers"
	if [ -e "$wanted" ]; then awk 'NF > 1 {print $2}' "$wanted" >"$given/users/$name"; else rm "$given/users/$name"; fi
}

as_user() { setpriv --reuid "$1" --regid "$(id -g "$1")" --init-groups "${@:2}"; }
