echo "step: Configuring the system"
. $recipe/shared/kubernetes.sh
. $recipe/disk/system.sh
echo "step: Preloading container images"
. $recipe/shared/images.sh
echo "step: Installing the boot loader"
. $recipe/disk/boot.sh
echo "step: Making the root filesystem"
. $recipe/disk/root.sh
