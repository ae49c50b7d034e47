version: "0.1"
name: either-architecture
global_timeout: 3600
tasks:
  - name: install
    worker: "{{.device_1}}"
    actions:
      - name: stream the image
        image: quay.io/tinkerbell/actions/image2disk:latest
        environment:
          DEST_DISK: /dev/vda
          IMG_URL: "{{.image}}"
      - name: seed
        image: nocloud-seed
      - name: chroot
        image: quay.io/tinkerbell/actions/cexec:latest
        environment: {BLOCK_DEVICE: /dev/vda2, FS_TYPE: ext4, CHROOT: y, CMD_LINE: /proof cexec}
      - name: container
        image: 192.0.2.1:5443/tools/proof:v1
      - name: kexec
        image: quay.io/tinkerbell/actions/kexec:latest
        environment:
          BLOCK_DEVICE: /dev/vda2
          FS_TYPE: ext4
          KERNEL_PATH: /boot/vmlinuz.gz
          INITRD_PATH: /boot/initrd
          CMD_LINE: console=ttyAMA0 console=ttyS0 quiet -- kexec
