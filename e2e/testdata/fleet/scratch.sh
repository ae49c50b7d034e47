#!/bin/sh
# A FlexVolume driver that mounts a tmpfs with a greeting in it.
case $1 in
init) echo '{"status": "Success", "capabilities": {"attach": false}}' ;;
mount) mkdir -p "$2" && mount -t tmpfs scratch "$2" && echo "hello from the driver" >"$2/greeting" && echo '{"status": "Success"}' ;;
unmount) umount "$2" && echo '{"status": "Success"}' ;;
*) echo '{"status": "Not supported"}' && exit 1 ;;
esac
