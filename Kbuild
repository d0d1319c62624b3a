# SPDX-License-Identifier: GPL-2.0

# Hooks rest on the kernel's inner functions, which change from series to series.
pbox-series := $(VERSION).$(PATCHLEVEL)
ifeq ($(filter 6.1 6.12 $(PBOX_UNTESTED),$(pbox-series)),)
$(error pbox is tested on Linux 6.1 and 6.12, not $(pbox-series); \
	PBOX_UNTESTED=$(pbox-series) builds it anyway)
endif

obj-m := pbox.o

# Only a kernel with CONFIG_GCOV_KERNEL heeds this.
GCOV_PROFILE := y

pbox-y := kmod/main.o kmod/current.o kmod/event.o kmod/exec.o kmod/hook.o kmod/netlink.o \
	kmod/netlink_sandbox.o kmod/netlink_role.o kmod/role.o kmod/sandbox.o kmod/seq.o

pbox-y += $(addprefix kmod/appearance/,lists.o mounts.o sysfs.o tasks.o)

pbox-y += $(addprefix kmod/file/,changes.o descriptors.o devices.o enforce.o indirect.o ipc.o \
	mounting.o mounts.o own.o report.o use.o)

pbox-y += $(addprefix kmod/guard/,calls.o family.o paths.o probe.o report.o sealed.o tasks.o)

pbox-y += $(addprefix kmod/random/,layout.o lineage.o sources.o stream.o)

include $(src)/kmod/clock/Kbuild.include

include $(src)/kmod/net/Kbuild.include

pbox-version := $(shell sed -n 's/^PACKAGE_VERSION=//p' $(src)/dkms.conf)
ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt' -D'PBOX_VERSION=$(pbox-version)'
