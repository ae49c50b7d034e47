version: "0.1"
name: lab
global_timeout: 6000
tasks:
  - name: lab
    worker: "{{.device_1}}"
    volumes:
      - /dev:/dev
      - /dev/console:/dev/console
      - /lib/firmware:/lib/firmware:ro
    actions:
      - name: stream image to disk
        image: 127.0.0.1/embedded/image2disk
        timeout: 600
        environment:
          DEST_DISK: "{{ index .Hardware.Disks 0 }}"
          IMG_URL: "{{ .image }}"
          COMPRESSED: "true"
      - name: write netplan config
        image: 127.0.0.1/embedded/writefile
        timeout: 90
        environment:
          DEST_DISK: "{{ formatPartition ( index .Hardware.Disks 0 ) 4 }}"
          FS_TYPE: ext4
          DEST_PATH: /etc/netplan/config.yaml
          UID: "0"
          GID: "0"
          MODE: "0644"
          DIRMODE: "0755"
          CONTENTS: |
            network:
              version: 2
              renderer: networkd
              ethernets:
                id0:
                  match:
                    macaddress: "{{ (index .Hardware.Interfaces 0).DHCP.MAC }}"
                  addresses:
                    - {{ (index .Hardware.Interfaces 0).DHCP.IP.Address }}/{{ netmaskToCIDR (index .Hardware.Interfaces 0).DHCP.IP.Netmask }}
                  nameservers:
                    addresses: [{{ (index .Hardware.Interfaces 0).DHCP.NameServers | join ", " }}]
                  routes:
                    - to: default
                      via: {{ (index .Hardware.Interfaces 0).DHCP.IP.Gateway }}
      - name: disable cloud-init network capabilities
        image: 127.0.0.1/embedded/writefile
        timeout: 90
        environment:
          DEST_DISK: "{{ formatPartition ( index .Hardware.Disks 0 ) 4 }}"
          FS_TYPE: ext4
          DEST_PATH: /etc/cloud/cloud.cfg.d/99-disable-network-config.cfg
          UID: "0"
          GID: "0"
          MODE: "0600"
          DIRMODE: "0700"
          CONTENTS: |
            network: {config: disabled}
      - name: add cloud-init config
        image: 127.0.0.1/embedded/writefile
        timeout: 90
        environment:
          DEST_DISK: "{{ formatPartition ( index .Hardware.Disks 0 ) 4 }}"
          FS_TYPE: ext4
          DEST_PATH: /etc/cloud/cloud.cfg.d/99_tinkerbell.cfg
          UID: "0"
          GID: "0"
          MODE: "0600"
          DIRMODE: "0700"
          CONTENTS: |
            datasource_list: [Ec2]
            datasource:
              Ec2:
                metadata_urls: ["http://192.0.2.1:7172"]
                strict_id: false
            manage_etc_hosts: localhost
            warnings:
              dsid_missing_source: off
      - name: add cloud-init ds config
        image: 127.0.0.1/embedded/writefile
        timeout: 90
        environment:
          DEST_DISK: "{{ formatPartition ( index .Hardware.Disks 0 ) 4 }}"
          FS_TYPE: ext4
          DEST_PATH: /etc/cloud/ds-identify.cfg
          UID: "0"
          GID: "0"
          MODE: "0600"
          DIRMODE: "0700"
          CONTENTS: |
            datasource: Ec2
      - name: reboot
        image: 127.0.0.1/embedded/reboot
        timeout: 90
        pid: host
        volumes:
          - /worker:/worker
