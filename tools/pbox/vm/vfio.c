// SPDX-License-Identifier: GPL-2.0
/* Finding the devices of --gpu and --device, and lending them to vfio-pci. */
#include <string.h>
#include <sys/param.h>

#include "meter/card.h"
#include "meter/reader.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/host.h"
#include "session/turn.h"
#include "telemetry/hardware.h"
#include "vm/parts.h"
#include "vm/vfio.h"
#include "vm/warden.h"

#define GROUPS_FOLDER		"/sys/kernel/iommu_groups"
#define UNSAFE_INTERRUPTS	"/sys/module/vfio_iommu_type1/parameters"
#define CLASS_BRIDGE		0x06
#define CLASS_PCI_BRIDGE	0x0604
#define CLASS_HD_AUDIO		0x0403

/**
 * struct passed - a device
 * @address: its own, which the machine's list has too
 * @hardware: what the host knew of it while it had its driver
 * @card: as in meter/card.h, if its energy belongs in the total; else NULL
 */
struct passed {
	char *address;
	json_t *hardware;
	json_t *card;
};

/**
 * struct group - an IOMMU group
 * @name: its number
 * @addresses: those of its devices that were asked for
 * @node: by which the VMM opens it
 * @loan: the locked note, or -1
 */
struct group {
	char *name;
	json_t *addresses;
	char *node;
	int loan;
};

/* @addresses is the machine's list.  @warden gives them back if the Supervisor is killed. */
struct vm_vfio {
	struct passed devices[CONFIG_DEVICES_MAX];
	char *addresses[CONFIG_DEVICES_MAX + 1];
	struct group groups[CONFIG_DEVICES_MAX];
	unsigned int nr_devices, nr_groups;
	struct child warden;
};

#define for_each_passed(device, vfio) \
	for (struct passed *(device) = (vfio)->devices; \
	     (device) != (vfio)->devices + (vfio)->nr_devices; (device)++)
#define for_each_group(group, vfio) \
	for (struct group *(group) = (vfio)->groups; \
	     (group) != (vfio)->groups + (vfio)->nr_groups; (group)++)

static struct passed *find_device(struct vm_vfio *vfio, const char *address)
{
	for_each_passed(device, vfio) {
		if (!strcmp(device->address, address))
			return device;
	}
	return NULL;
}

static struct group *group_named(struct vm_vfio *vfio, const char *name)
{
	for_each_group(group, vfio) {
		if (!strcmp(group->name, name))
			return group;
	}
	vfio->groups[vfio->nr_groups] = (struct group) {
		xstrdup(name), must(json_array()), path_join(VFIO_NODES, name), -1
	};
	return &vfio->groups[vfio->nr_groups++];
}

static json_t *unlisted_card(const json_t *hardware)
{
	json_t *unasked = must(evidence_unavailable("it was named by its address"));

	return must(json_pack("{sO,sO,so,sO}", "vendor", json_object_get(hardware, "vendor_id"),
			      "model", json_object_get(hardware, "model"), "uuid", unasked,
			      "driver_version", json_object_get(hardware, "driver_version")));
}

/* @card is what a vendor's library says of it, or NULL. */
static int add_device(struct vm_vfio *vfio, const char *address, bool is_card, json_t *card,
		      struct pb_error *err)
{
	__autofree char *class = pci_text(address, "class");
	__autofree char *group = pci_link(address, "iommu_group");
	__autofree char *kind = pci_text(address, "iommu_group/name");
	struct passed *device;

	if (find_device(vfio, address))
		return 0;
	if (vfio->nr_devices == CONFIG_DEVICES_MAX)
		return pb_fail_usage(err, "more than %d devices", CONFIG_DEVICES_MAX);
	if (!class)
		return pb_fail(err, ENODEV, "there is no PCI device %s; see 'lspci -D'", address);
	if (!group || (kind && strstr(kind, "noiommu")))
		return pb_fail(err, EOPNOTSUPP, "device %s is behind no IOMMU; turn that on in %s",
			       address, "the firmware, and boot with intel_iommu=on on Intel");
	if (pci_number(address, "class") >> 16 == CLASS_BRIDGE)
		return pb_fail_usage(err, "device %s is a bridge; give what is behind it", address);

	device = &vfio->devices[vfio->nr_devices];
	device->address = xstrdup(address);
	device->hardware = must(hardware_pci_device(address));
	if (card)
		device->card = json_incref(card);
	else if (is_card || hardware_class_is_card(pci_number(address, "class")))
		device->card = unlisted_card(device->hardware);
	vfio->addresses[vfio->nr_devices++] = device->address;
	xjson_append(group_named(vfio, group)->addresses, json_string(address));
	return 0;
}

/* The vendor's library keeps the card open, so its process ends here. */
static int add_listed_card(struct vm *vm, char *name, struct pb_error *err)
{
	__autojson json_t *found = NULL;
	struct reader reader;
	int ret = reader_open(&reader, vm->session->loop, &(struct meters){},
			      (char *[]){ name, NULL }, &found, err);
	json_t *card = json_array_get(json_object_get(found, "cards"), 0);
	const char *address;

	reader_close(&reader);
	if (ret)
		return ret;
	if (json_unpack(card, "{s{ss}}", "access", "address", &address))
		return pb_fail(err, ENODEV, "--gpu %s: its library tells no PCI address; give that",
			       name);
	return add_device(vm->vfio, address, true, card, err);
}

static int add_devices(struct vm *vm, struct pb_error *err)
{
	const struct config *config = vm->session->config;
	int ret = 0;

	for (unsigned int i = 0; !ret && i < config->nr_gpus; i++) {
		__autofree char *address = pci_address(config->gpus[i]);

		ret = address ? add_device(vm->vfio, address, true, NULL, err) :
				add_listed_card(vm, config->gpus[i], err);
	}
	for (unsigned int i = 0; !ret && i < config->nr_devices; i++)
		ret = add_device(vm->vfio, config->devices[i], false, NULL, err);
	return ret;
}

/* The IOMMU cannot keep a group's devices apart. */
static int check_companions(struct vm_vfio *vfio, const char *group, const char *address,
			    struct pb_error *err)
{
	__autofree char *path = xasprintf(GROUPS_FOLDER "/%s/devices", group);
	__autoclosedir DIR *listing = opendir(path);

	if (!listing)
		return pb_fail_errno(err, "cannot list %s", path);
	for (struct dirent *entry; (entry = next_entry(listing));) {
		const char *other = entry->d_name;
		__autofree char *member = path_join(path, other);
		__autofree char *driver = path_join(member, "driver");

		if (!find_device(vfio, other) && !access(driver, F_OK) &&
		    pci_number(other, "class") >> 8 != CLASS_PCI_BRIDGE)
			return pb_fail(err, EBUSY, "device %s shares IOMMU group %s with %s, %s %s",
				       address, group, other,
				       "which has a driver; unbind that, or add --device", other);
	}
	return 0;
}

/* In a turn. */
static int check_devices(struct vm_vfio *vfio, struct pb_error *err)
{
	for_each_group(group, vfio) {
		const char *first = json_string_value(json_array_get(group->addresses, 0));

		if (loan_clear(group->name, err))
			return pb_context(err, "device %s is in use", first);
		if (check_companions(vfio, group->name, first, err))
			return -err->code;
	}
	for_each_passed(device, vfio) {
		if (vfio_check_idle(device->address, err))
			return -err->code;
	}
	return 0;
}

static int add_node(struct vm_machine *machine, const char *path, struct pb_error *err)
{
	if (machine->nr_nodes == VM_NODES_MAX)
		return pb_fail(err, E2BIG, "a VMM can have %d devices", VM_NODES_MAX);
	machine->nodes[machine->nr_nodes++] = path;
	return 0;
}

int vm_vfio_check(struct vm *vm, struct pb_error *err)
{
	const struct config *config = vm->session->config;
	__autoclose int turn = -1;

	if (!config->nr_gpus && !config->nr_devices)
		return 0;
	vm->vfio = xnew(struct vm_vfio);
	/* A card that a dead session still has is unknown to its vendor's library. */
	loans_sweep(NULL, NULL);
	if (add_devices(vm, err))
		return -err->code;
	vm->machine.pci = vm->vfio->addresses;
	turn = turn_take(TURN_DEVICES, err);
	return turn < 0 ? turn : check_devices(vm->vfio, err);
}

/* With that parameter, the kernel lets a device raise any of the host's interrupts. */
static int load_vfio(struct loop *loop, struct pb_error *err)
{
	static const char advice[] = "use a kernel that has VFIO";
	__autofree char *unsafe = NULL;

	if (host_load_driver(loop, VFIO_DRIVER, PCI_DRIVERS_FOLDER "/" VFIO_DRIVER, advice, err) ||
	    host_load_driver(loop, "vfio_iommu_type1", UNSAFE_INTERRUPTS, advice, err))
		return -err->code;
	unsafe = sysfs_text(UNSAFE_INTERRUPTS, "allow_unsafe_interrupts");
	if (unsafe && *unsafe == 'Y')
		return pb_fail(err, EPERM, "a guest could raise the host's interrupts; turn off %s",
			       "vfio_iommu_type1.allow_unsafe_interrupts");
	return 0;
}

static void settle_all(const void *arg)
{
	loans_sweep(NULL, NULL);
}

static int open_loans(struct vm *vm, struct pb_error *err)
{
	struct vm_vfio *vfio = vm->vfio;
	char **paths = must(calloc(vfio->nr_groups + 1, sizeof(*paths)));
	int ret = 0;

	for (unsigned int i = 0; !ret && i < vfio->nr_groups; i++) {
		struct group *group = &vfio->groups[i];

		paths[i] = loan_path(group->name);
		group->loan = loan_open(group->name, group->addresses, vm->session->record.id, err);
		ret = MIN(group->loan, 0);
	}
	ret = ret ?: warden_start(&vfio->warden, vm->session->loop, paths, settle_all, NULL, err);
	strings_free(paths);
	return ret;
}

static int lend(const char *address, struct pb_error *err)
{
	__autofree char *folder = path_join(PCI_DEVICES_FOLDER, address);
	__autoclose int device = open(folder, FOLDER_FLAGS);

	if (pci_has_driver(address, VFIO_DRIVER))
		return 0;
	if (device < 0 || write_file(device, "driver_override", VFIO_DRIVER) ||
	    (!faccessat(device, "driver", F_OK, 0) && write_file(device, "driver/unbind", address)))
		return pb_fail_errno(err, "cannot take device %s from its driver", address);
	if (write_file(AT_FDCWD, PCI_DRIVERS_FOLDER "/" VFIO_DRIVER "/bind", address))
		return pb_fail_errno(err, VFIO_DRIVER " does not take device %s", address);
	return 0;
}

int vm_vfio_take(struct vm *vm, struct pb_error *err)
{
	struct vm_vfio *vfio = vm->vfio;
	__autoclose int turn = -1;
	json_t *record;

	if (!vfio)
		return 0;
	if (load_vfio(vm->session->loop, err))
		return -err->code;
	turn = turn_take(TURN_DEVICES, err);
	if (turn < 0 || check_devices(vfio, err) || open_loans(vm, err))
		return -err->code;

	record = must(json_array());
	xjson_set(vm->record, "devices", record);
	for_each_passed(device, vfio) {
		__autofree char *group = pci_link(device->address, "iommu_group");
		__autofree char *driver = pci_link(device->address, "driver");

		xjson_append(record, json_pack("{ss,ss?,ss?}", "address", device->address,
					       "iommu_group", group, "host_driver", driver));
		if (lend(device->address, err))
			return -err->code;
	}
	for_each_group(group, vfio) {
		if (add_node(&vm->machine, group->node, err))
			return -err->code;
	}
	return add_node(&vm->machine, VFIO_NODES "/vfio", err);
}

static void settle(struct session *session, const struct group *group)
{
	struct pb_error err;
	__autoclose int turn = turn_take(TURN_DEVICES, &err);

	if (turn < 0 || loan_settle(group->name, group->loan, &err))
		session_say(session, "%s; 'pbox gc' tries again", err.text);
}

void vm_vfio_release(struct vm *vm)
{
	struct vm_vfio *vfio = vm->vfio;

	if (!vfio)
		return;
	for_each_group(group, vfio) {
		if (group->loan >= 0)
			settle(vm->session, group);
	}
	warden_dismiss(&vfio->warden);
	for_each_group(group, vfio) {
		close_fd(&group->loan);
		free(group->name);
		free(group->node);
		json_decref(group->addresses);
	}
	for_each_passed(device, vfio) {
		free(device->address);
		json_decref(device->hardware);
		json_decref(device->card);
	}
	free(vfio);
	vm->vfio = NULL;
	vm->machine.pci = NULL;
}

static struct vm_vfio *vfio_of(const struct session *session)
{
	static struct vm_vfio none;
	const struct vm *vm = vm_of(session);

	return vm && vm->vfio ? vm->vfio : &none;
}

static int read_nothing(struct meter *meter, uint64_t *raw, struct pb_error *err)
{
	return pb_fail(err, EOPNOTSUPP, "it is bound to " VFIO_DRIVER ", %s",
		       "so the host cannot read its energy, and the guest is not trusted to");
}

void vm_vfio_add_meters(const struct session *session, struct meters *meters)
{
	static const struct meter_source source = { .name = "vfio", .read = read_nothing };

	for_each_passed(device, vfio_of(session)) {
		if (!device->card)
			continue;
		/* The total must not seem whole for want of room. */
		if (meters->count == METERS_MAX)
			meter_free(&meters->all[meters->count-- - 1]);
		meters_add(meters, &(struct meter) {
			.source = &source,
			.kind = METER_GPU,
			.name = xasprintf("gpu-%s", device->address),
			.card = json_incref(device->card),
		});
	}
}

json_t *vm_vfio_hardware(const struct session *session)
{
	json_t *list = must(json_array());

	for_each_passed(device, vfio_of(session))
		xjson_append(list, json_incref(device->hardware));
	return list;
}

void vm_vfio_qualify(struct session *session)
{
	static const enum guarantee past[] = {
		GUARANTEE_FILES, GUARANTEE_SENDS, GUARANTEE_RECORDING_PROXY,
	};
	struct guarantees *all = &session->guarantees;

	for_each_passed(device, vfio_of(session)) {
		const json_t *text = json_object_get(device->hardware, "class");
		unsigned long class = strtoul(json_string_value(text) ?: "", NULL, 16);

		if (hardware_class_is_card(class) || class >> 8 == CLASS_HD_AUDIO)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(past); i++) {
			if (all->of[past[i]].held)
				guarantee_set(all, past[i], false,
					      "the guest had device %s, which is no card and %s",
					      device->address, "may store or send");
		}
	}
}
