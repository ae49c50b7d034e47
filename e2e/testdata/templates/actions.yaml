version: "0.1"
name: actions
global_timeout: 900
tasks:
  - name: every kind of action
    worker: "{{.device_1}}"
    volumes:
      - /dev:/dev
      - /lib/firmware:/lib/firmware:ro
      - shared:/shared
    environment:
      DEST_DISK: /dev/vda2
      FS_TYPE: ext4
      UID: 0
      GID: 0
      MODE: 0644
      DIRMODE: 0755
    actions:
      - name: disk
        image: quay.io/tinkerbell/actions/oci2disk:latest
        environment:
          IMG_URL: "{{.image}}"
          DEST_DISK: /dev/vda
          COMPRESSED: true
          REGISTRY_USERNAME: ops
          REGISTRY_PASSWORD: marker-of-the-registry-password
      - name: archive
        image: quay.io/tinkerbell-actions/archive2disk:v1.0.0
        environment:
          ARCHIVE_URL: tools.tar
          ARCHIVE_TYPE: tar
          TARFILE_CHECKSUM: "{{.checksum}}"
          DEST_PATH: /
      - name: file
        image: writefile:v1.0.0
        environment: {DEST_DISK: "serial:DISK1-part2", DEST_PATH: /etc/motd, CONTENTS: "written by writefile\n"}
      - name: netplan
        image: 127.0.0.1/embedded/writefile
        environment: {DEST_DISK: auto-part2, DEST_PATH: /etc/netplan/config.yaml, STATIC_NETPLAN: true, DHCP_TIMEOUT: 2m}
      - name: boot configuration
        image: 127.0.0.1/embedded/writefile
        environment: {DEST_PATH: /bootconfig.data, BOOTCONFIG_CONTENTS: "kernel {}"}
      - name: user data
        image: 127.0.0.1/embedded/writefile
        environment: {DEST_PATH: /user-data.toml, HEGEL_URLS: "http://192.0.2.1:50061"}
      - name: net.toml
        image: 127.0.0.1/embedded/writefile
        environment: {DEST_PATH: /net.toml, STATIC_BOTTLEROCKET: true, IFNAME: eno1}
      - name: chroot
        image: quay.io/tinkerbell/actions/cexec:latest
        environment:
          BLOCK_DEVICE: /dev/disk/by-id/virtio-DISK1-part2
          CHROOT: y
          DEFAULT_INTERPRETER: /bin/sh -c
          UPDATE_RESOLV_CONF: true
          CMD_LINE: cat /etc/motd /etc/resolv.conf > /from-cexec && echo said by cexec > /dev/stderr
      - name: from a private registry
        image: 192.0.2.1:5443/tools/box:v1
        environment: {REPLACED: action}
        command:
          - |
            test ! -e /deleted
            if touch /lib/firmware/x; then exit 1; fi
            grep nameserver /etc/resolv.conf
            echo "pid $$ in $PWD with $KEPT and $REPLACED" > /shared/notes
            echo said by a container
      - name: in the background
        image: ghcr.io/jacobweinstock/waitdaemon:latest
        environment: {IMAGE: "registry.example.com/tools/box:v1", WAIT_SECONDS: 1}
        command: ["echo late >> /shared/notes"]
      - name: from a mirror
        timeout: 120
        image: registry.example.com/tools/box:v1
        pid: host
        volumes:
          - /worker:/worker
        command:
          - |
            until grep late /shared/notes; do busybox sleep 1; done
            # HookOS carries none of the kernel modules that these need.
            busybox truncate -s 4M member
            busybox losetup /dev/loop7 member
            mdadm --create /dev/md0 --run --level=1 --raid-devices=2 /dev/loop7 missing
            cat /proc/mdstat
            dmsetup create safe --noudevsync --table "0 8 crypt aes-xts-plain64 $(printf %064d 1) 0 /dev/md0 0"
            echo a secret | busybox dd of=/dev/dm-0 conv=fsync
            if grep -q secret member; then exit 1; fi
            echo "the cipher gave back: $(busybox head -n 1 /dev/dm-0)"
            grep sg /proc/devices
            test -c /dev/ipmi0 && echo the BMC is at /dev/ipmi0
            busybox chroot /proc/1/root /modprobe nbd
            test -b /dev/nbd0 && echo asked for /dev/nbd0
            mkdir /target
            mount -t ext4 /dev/disk/by-id/virtio-DISK1-part2 /target
            cat /shared/notes /proc/1/cmdline > /target/from-container
            touch /worker/reboot
