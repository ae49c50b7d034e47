top=$build/top
mkdir $top

echo "step: Collecting the programs"
. $recipe/shared/kubernetes.sh
. $recipe/layer/programs.sh
echo "step: Preloading container images"
. $recipe/shared/images.sh

# A node that is upgraded in place has a containerd of its own, into which it imports these.
for archive in "$archives"/*; do
	name=$(tar -xOf "$archive" manifest.json | sed -E 's/.*"RepoTags":\["([^"]+)".*/\1/')
	install -D -m 644 "$archive" "$top/var/lib/ingot-images/$name"
done

echo "step: Making the archive"
cd $top
# The folders that every system has are left out, and so stay as they are.
find . -mindepth 1 -printf '%P\n' | LC_ALL=C sort |
	grep -vxE 'etc|opt|usr|usr/bin|usr/local|usr/local/s?bin|var|var/lib' >$build/members
tar --create --file $build/top.tar --format=posix --numeric-owner --xattrs --xattrs-include='*' \
	--no-recursion --verbatim-files-from --no-unquote --files-from $build/members
dd if=$build/top.tar of=$output bs=1M seek="$MEMBERS_OFFSET" oflag=seek_bytes conv=notrunc status=none
