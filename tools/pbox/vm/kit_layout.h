/* SPDX-License-Identifier: GPL-2.0 */
/* Where things lie in the initramfs: what the kit and the guest agree on. */
#ifndef PBOX_VM_KIT_LAYOUT_H
#define PBOX_VM_KIT_LAYOUT_H

#define KIT_PROGRAMS		"/usr/bin"

/* The guest loads the modules of each folder in the order of their names. */
#define KIT_MODULES		"/modules"
/* What it needs in order to listen. */
#define KIT_MODULES_LINK	KIT_MODULES "/link"
#define KIT_MODULES_SANDBOX	KIT_MODULES "/sandbox"
/* Drivers of the devices that are passed through, any of which may decline. */
#define KIT_MODULES_DEVICES	KIT_MODULES "/devices"
#define KIT_OWN_MODULE_PATH	KIT_MODULES "/pbox.ko"

#endif /* PBOX_VM_KIT_LAYOUT_H */
