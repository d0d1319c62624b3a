// SPDX-License-Identifier: GPL-2.0
/* Intel's cards, through Level Zero's Sysman.  They count microjoules. */
#include <glob.h>
#include <level_zero/zes_api.h>
#include <string.h>

#include "meter/card.h"
#include "session/alloc.h"
#include "session/pci.h"

#define HANDLES_MAX	64
#define UUID_TEXT_SIZE	(2 * ZE_MAX_DEVICE_UUID_SIZE + 5)
/* Each card is then one device, and not one for each of its tiles. */
#define WHOLE_CARDS	"ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE"
#define SELECTOR	"ZE_AFFINITY_MASK"

static struct {
	CARD_FUNCTION(zeInit);
	CARD_FUNCTION(zeDriverGet);
	CARD_FUNCTION(zeDeviceGet);
	CARD_FUNCTION(zesDeviceGetProperties);
	CARD_FUNCTION(zesDevicePciGetProperties);
	CARD_FUNCTION(zesDeviceProcessesGetState);
	CARD_FUNCTION(zesDeviceGetCardPowerDomain);
	CARD_FUNCTION(zesDeviceEnumPowerDomains);
	CARD_FUNCTION(zesPowerGetProperties);
	CARD_FUNCTION(zesPowerGetEnergyCounter);
} ze;

/* By a meter's index.  Its handle is that of its power domain, or NULL. */
static ze_device_handle_t devices[METERS_MAX];

static int check(ze_result_t result, struct pb_error *err)
{
	switch (result) {
	case ZE_RESULT_SUCCESS:
		return 0;
	case ZE_RESULT_ERROR_DEVICE_LOST:
		return pb_fail(err, EIO, "Level Zero: the device is lost");
	case ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS:
		return pb_fail(err, EACCES, "Level Zero: permission denied");
	case ZE_RESULT_ERROR_UNSUPPORTED_FEATURE:
		return pb_fail(err, EOPNOTSUPP, "Level Zero: not supported");
	default:
		return pb_fail(err, EIO, "Level Zero: error %#x", result);
	}
}

static int read_energy(struct meter *meter, uint64_t *raw, struct pb_error *err)
{
	zes_power_energy_counter_t counter = {};
	int ret;

	if (!meter->handle)
		return pb_fail(err, EOPNOTSUPP, "Level Zero: no power domain covers the whole card");
	ret = check(ze.zesPowerGetEnergyCounter(meter->handle, &counter), err);
	*raw = counter.energy;
	return ret;
}

static int list_users(struct meter *meter, pid_t *pids, unsigned int *count, struct pb_error *err)
{
	zes_process_state_t users[CARD_USERS_MAX];
	uint32_t found = CARD_USERS_MAX;

	for (uint32_t i = 0; i < found; i++)
		users[i] = (zes_process_state_t){ .stype = ZES_STRUCTURE_TYPE_PROCESS_STATE };
	if (check(ze.zesDeviceProcessesGetState(devices[meter->index], &found, users), err))
		return -err->code;
	for (*count = 0; *count < found && *count < CARD_USERS_MAX; ++*count)
		pids[*count] = (pid_t)users[*count].processId;
	return 0;
}

static const struct meter_source source = { "level_zero", read_energy, list_users };

static int bind_all(void *library, struct pb_error *err)
{
	const char *missing = NULL;

	CARD_BIND(ze, zeInit);
	CARD_BIND(ze, zeDriverGet);
	CARD_BIND(ze, zeDeviceGet);
	CARD_BIND(ze, zesDeviceGetProperties);
	CARD_BIND(ze, zesDevicePciGetProperties);
	CARD_BIND(ze, zesDeviceProcessesGetState);
	CARD_BIND(ze, zesDeviceGetCardPowerDomain);
	CARD_BIND(ze, zesDeviceEnumPowerDomains);
	CARD_BIND(ze, zesPowerGetProperties);
	CARD_BIND(ze, zesPowerGetEnergyCounter);
	return missing ? pb_fail(err, ELIBBAD, "Level Zero lacks %s; install a newer one", missing) :
			 0;
}

/* Those of its tiles lie within it. */
static zes_pwr_handle_t whole_domain(ze_device_handle_t device)
{
	zes_pwr_handle_t domains[HANDLES_MAX] = {};
	uint32_t count = HANDLES_MAX;

	if (!ze.zesDeviceGetCardPowerDomain(device, domains) && *domains)
		return *domains;
	if (ze.zesDeviceEnumPowerDomains(device, &count, domains))
		return NULL;
	for (uint32_t i = 0; i < count && i < HANDLES_MAX; i++) {
		zes_power_properties_t domain = { .stype = ZES_STRUCTURE_TYPE_POWER_PROPERTIES };

		if (!ze.zesPowerGetProperties(domains[i], &domain) && !domain.onSubdevice)
			return domains[i];
	}
	return NULL;
}

static json_t *address_of(ze_device_handle_t device)
{
	zes_pci_properties_t pci = { .stype = ZES_STRUCTURE_TYPE_PCI_PROPERTIES };

	if (ze.zesDevicePciGetProperties(device, &pci))
		return NULL;
	return json_sprintf(PCI_ADDRESS_FORMAT, pci.address.domain, pci.address.bus,
			    pci.address.device, pci.address.function);
}

static json_t *nodes_of(const json_t *address)
{
	__cleanup(globfree) glob_t found = {};
	__autofree char *pattern = NULL;

	if (!address)
		return NULL;
	pattern = xasprintf(PCI_DEVICES_FOLDER "/%s/drm/renderD*", json_string_value(address));
	if (glob(pattern, 0, NULL, &found))
		return NULL;
	return json_pack("[s+]", "/dev/dri", strrchr(*found.gl_pathv, '/'));
}

static void format_uuid(char text[UUID_TEXT_SIZE], const ze_device_uuid_t *uuid)
{
	for (int i = 0; i < ZE_MAX_DEVICE_UUID_SIZE; i++)
		text += sprintf(text, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x",
				uuid->id[i]);
}

static int add_card(struct meters *cards, ze_device_handle_t device, unsigned int index,
		    struct pb_error *err)
{
	zes_device_properties_t card = {
		.stype = ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES,
		.core.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
	};
	char uuid[UUID_TEXT_SIZE];
	json_t *access, *address;

	if (check(ze.zesDeviceGetProperties(device, &card), err))
		return pb_context(err, "card %u", index);
	format_uuid(uuid, &card.core.uuid);
	/* "unknown", which some versions misspell. */
	if (!strncmp(card.driverVersion, "unk", 3))
		*card.driverVersion = '\0';
	address = address_of(device);
	access = json_pack("{so*,ss,so,s[s],so*}", "nodes", nodes_of(address), "variable", SELECTOR,
			   "value", json_sprintf("%u", index), "settings", WHOLE_CARDS,
			   "address", address);
	devices[index] = device;
	meters_add(cards, &(struct meter) {
		.source = &source,
		.kind = METER_GPU,
		.handle = whole_domain(device),
		.index = index,
		.unit_uj = 1,
		.repeats = card.core.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED,
		.card = card_describe("intel", card.core.name, uuid, card.driverVersion, access),
	});
	return 0;
}

static int add_cards(struct meters *cards, struct pb_error *err)
{
	uint32_t nr_drivers = HANDLES_MAX, index = 0;
	ze_driver_handle_t drivers[HANDLES_MAX];
	int ret = check(ze.zeDriverGet(&nr_drivers, drivers), err);

	for (uint32_t i = 0; !ret && i < nr_drivers && i < HANDLES_MAX; i++) {
		ze_device_handle_t found[HANDLES_MAX];
		uint32_t count = HANDLES_MAX;

		ret = check(ze.zeDeviceGet(drivers[i], &count, found), err);
		for (uint32_t j = 0; !ret && j < count && j < HANDLES_MAX && index < METERS_MAX; j++)
			ret = add_card(cards, found[j], index++, err);
	}
	return ret;
}

int level_zero_find(struct meters *cards, struct pb_error *err)
{
	static char whole_cards[] = WHOLE_CARDS;
	ze_result_t result;
	void *library;

	/* The first makes a device's handle serve Sysman too. */
	if (setenv("ZES_ENABLE_SYSMAN", "1", 1) || putenv(whole_cards) || unsetenv(SELECTOR))
		return pb_fail_errno(err, "cannot set up Level Zero");
	library = card_library((const char *[]){ "libze_loader.so.1", NULL });
	if (!library)
		return 0;
	if (bind_all(library, err))
		return -err->code;
	result = ze.zeInit(ZE_INIT_FLAG_GPU_ONLY);
	if (result == ZE_RESULT_ERROR_UNINITIALIZED)
		return 0;
	return check(result, err) ?: add_cards(cards, err);
}
