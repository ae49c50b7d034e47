version: "0.1"
name: debian
global_timeout: 9800
tasks:
  - name: os installation
    worker: "{{.device_1}}"
    volumes:
      - /dev:/dev
      - /dev/console:/dev/console
      - /lib/firmware:/lib/firmware:ro
    actions:
      - name: stream the image
        image: quay.io/tinkerbell/actions/image2disk:latest
        timeout: 9600
        environment:
          DEST_DISK: {{ index .Hardware.Disks 0 }}
          IMG_URL: {{ .image }}
          COMPRESSED: true
      - name: unpack the tools
        image: quay.io/tinkerbell/actions/archive2disk:latest
        timeout: 90
        environment:
          ARCHIVE_URL: http://192.0.2.1:8080/tools.tar
          ARCHIVE_TYPE: tar
          TARFILE_CHECKSUM: {{ .checksum }}
          DEST_DISK: {{ formatPartition ( index .Hardware.Disks 0 ) 4 }}
          FS_TYPE: ext4
          DEST_PATH: /opt/tools
      - name: add a user
        image: quay.io/tinkerbell/actions/cexec:latest
        timeout: 90
        environment:
          BLOCK_DEVICE: {{ formatPartition ( index .Hardware.Disks 0 ) 4 }}
          FS_TYPE: ext4
          CHROOT: y
          DEFAULT_INTERPRETER: "/bin/sh -c"
          CMD_LINE: "useradd -m tink && id -un tink > /etc/proof && ls /opt/tools/bin >> /etc/proof"
      - name: ask a private image
        image: 192.0.2.1:5443/tools/box:v1
        timeout: 90
        volumes:
          - notes:/notes
        command: ["echo private-image > /notes/first"]
      - name: ask a mirrored image
        image: registry.example.com/tools/box:v1
        timeout: 90
        volumes:
          - notes:/notes:ro
        environment:
          ROOT: {{ formatPartition ( index .Hardware.Disks 0 ) 4 }}
        command: ["mount -t ext4 $ROOT /work && cat /notes/first >> /work/etc/proof && umount -l /work"]
      - name: point cloud-init at the metadata service
        image: quay.io/tinkerbell/actions/writefile:latest
        timeout: 90
        environment:
          DEST_DISK: {{ formatPartition ( index .Hardware.Disks 0 ) 4 }}
          FS_TYPE: ext4
          DEST_PATH: /etc/cloud/cloud.cfg.d/99_tinkerbell.cfg
          UID: 0
          GID: 0
          MODE: 0600
          DIRMODE: 0700
          CONTENTS: |
            datasource_list: [Ec2]
            datasource:
              Ec2:
                metadata_urls: ["http://192.0.2.1:7080"]
                strict_id: false
      - name: kexec
        image: ghcr.io/jacobweinstock/waitdaemon:latest
        timeout: 90
        pid: host
        environment:
          BLOCK_DEVICE: {{ formatPartition ( index .Hardware.Disks 0 ) 4 }}
          FS_TYPE: ext4
          IMAGE: quay.io/tinkerbell/actions/kexec:latest
          WAIT_SECONDS: 10
        volumes:
          - /var/run/docker.sock:/var/run/docker.sock
