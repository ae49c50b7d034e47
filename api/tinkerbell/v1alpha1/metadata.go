package v1alpha1

// HardwareMetadata holds facts about a machine for templates to read.
type HardwareMetadata struct {
	State        string                `json:"state,omitempty"`
	BondingMode  int64                 `json:"bonding_mode,omitempty"`
	Manufacturer *MetadataManufacturer `json:"manufacturer,omitempty"`
	Custom       *MetadataCustom       `json:"custom,omitempty"`
	Facility     *MetadataFacility     `json:"facility,omitempty"`
	Instance     *MetadataInstance     `json:"instance,omitempty"`
}

// MetadataManufacturer names a machine's maker.
type MetadataManufacturer struct {
	ID   string `json:"id,omitempty"`
	Slug string `json:"slug,omitempty"`
}

// MetadataCustom holds what a site adds.
type MetadataCustom struct {
	PreinstalledOperatingSystemVersion *MetadataInstanceOperatingSystem `json:"preinstalled_operating_system_version,omitempty"`
	PrivateSubnets                     []string                         `json:"private_subnets,omitempty"`
}

// MetadataFacility says where a machine stands and what kind it is.
type MetadataFacility struct {
	PlanSlug        string `json:"plan_slug,omitempty"`
	PlanVersionSlug string `json:"plan_version_slug,omitempty"`
	FacilityCode    string `json:"facility_code,omitempty"`
}

// MetadataInstance describes what runs on a machine.
type MetadataInstance struct {
	ID                  string                           `json:"id,omitempty"`
	State               string                           `json:"state,omitempty"`
	Hostname            string                           `json:"hostname,omitempty"`
	AllowPxe            bool                             `json:"allow_pxe,omitempty"`
	AlwaysPxe           bool                             `json:"always_pxe,omitempty"`
	OperatingSystem     *MetadataInstanceOperatingSystem `json:"operating_system,omitempty"`
	Ips                 []*MetadataInstanceIP            `json:"ips,omitempty"`
	Tags                []string                         `json:"tags,omitempty"`
	SSHKeys             []string                         `json:"ssh_keys,omitempty"`
	Rescue              bool                             `json:"rescue,omitempty"`
	IpxeScriptURL       string                           `json:"ipxe_script_url,omitempty"`
	Userdata            string                           `json:"userdata,omitempty"`
	CryptedRootPassword string                           `json:"crypted_root_password,omitempty"`
	NetworkReady        bool                             `json:"network_ready,omitempty"`
	Storage             *MetadataInstanceStorage         `json:"storage,omitempty"`
}

// MetadataInstanceOperatingSystem names an installed OS.
type MetadataInstanceOperatingSystem struct {
	Slug     string `json:"slug,omitempty"`
	Distro   string `json:"distro,omitempty"`
	Version  string `json:"version,omitempty"`
	ImageTag string `json:"image_tag,omitempty"`
	OsSlug   string `json:"os_slug,omitempty"`
}

// MetadataInstanceIP is one address of an installed OS.
type MetadataInstanceIP struct {
	Address    string `json:"address,omitempty"`
	Netmask    string `json:"netmask,omitempty"`
	Gateway    string `json:"gateway,omitempty"`
	Family     int64  `json:"family,omitempty"`
	Public     bool   `json:"public,omitempty"`
	Management bool   `json:"management,omitempty"`
}

// MetadataInstanceStorage is a layout of disks, which actions read from the metadata service.
type MetadataInstanceStorage struct {
	Disks       []*MetadataInstanceStorageDisk       `json:"disks,omitempty"`
	Raid        []*MetadataInstanceStorageRAID       `json:"raid,omitempty"`
	Filesystems []*MetadataInstanceStorageFilesystem `json:"filesystems,omitempty"`
}

// MetadataInstanceStorageDisk is one disk's partition table.
type MetadataInstanceStorageDisk struct {
	Device     string                                  `json:"device,omitempty"`
	WipeTable  bool                                    `json:"wipe_table,omitempty"`
	Partitions []*MetadataInstanceStorageDiskPartition `json:"partitions,omitempty"`
}

// MetadataInstanceStorageDiskPartition is one partition.
type MetadataInstanceStorageDiskPartition struct {
	Number   int64  `json:"number,omitempty"`
	Label    string `json:"label,omitempty"`
	Start    int64  `json:"start,omitempty"`
	Size     int64  `json:"size,omitempty"`
	TypeGUID string `json:"type_guid,omitempty"`
}

// MetadataInstanceStorageRAID is one software array.
type MetadataInstanceStorageRAID struct {
	Name    string   `json:"name,omitempty"`
	Level   string   `json:"level,omitempty"`
	Devices []string `json:"devices,omitempty"`
	Spare   int64    `json:"spare,omitempty"`
}

// MetadataInstanceStorageFilesystem is one file system.
type MetadataInstanceStorageFilesystem struct {
	Mount *MetadataInstanceStorageMount `json:"mount,omitempty"`
}

// MetadataInstanceStorageMount says where a file system lies and what it holds.
type MetadataInstanceStorageMount struct {
	Device string                                         `json:"device,omitempty"`
	Format string                                         `json:"format,omitempty"`
	Point  string                                         `json:"point,omitempty"`
	Create *MetadataInstanceStorageMountFilesystemOptions `json:"create,omitempty"`
	Files  []*MetadataInstanceStorageFile                 `json:"files,omitempty"`
}

// MetadataInstanceStorageMountFilesystemOptions says how a file system is made.
type MetadataInstanceStorageMountFilesystemOptions struct {
	Force   bool     `json:"force,omitempty"`
	Options []string `json:"options,omitempty"`
}

// MetadataInstanceStorageFile is one file.
type MetadataInstanceStorageFile struct {
	Path     string `json:"path,omitempty"`
	Contents string `json:"contents,omitempty"`
	Mode     int64  `json:"mode,omitempty"`
	UID      int64  `json:"uid,omitempty"`
	GID      int64  `json:"gid,omitempty"`
}
