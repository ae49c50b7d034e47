# Holds the cluster's endpoint, $2, while this node, $1, is the one that its peers have elected by VRRP.
set -eu
link=$(ip -o -4 address show to "$1/32" | awk '{print $2; exit}')
last_byte=${2##*.}
# The group is the one for experiments, so that no router of the site takes these for its own partner.
# Nodes of equal health leave the address where it is, and one whose API server fails gives it up.
cat >/run/ingot-endpoint.conf <<CONF
global_defs {
	enable_script_security
	script_user root
	vrrp_mcast_group4 224.0.0.254
}
vrrp_script api {
	script "/usr/bin/curl -fks -o /dev/null -m 9 https://$1:6443/readyz"
	interval 10
	fall 2
	weight -50
}
vrrp_instance endpoint {
	state BACKUP
	interface $link
	virtual_router_id $((last_byte > 0 ? last_byte : 255))
	priority 100
	advert_int 2
	virtual_ipaddress {
		$2/32
	}
	track_script {
		api
	}
}
CONF
exec keepalived --dont-fork --vrrp --use-file /run/ingot-endpoint.conf
