// SPDX-License-Identifier: GPL-2.0
/*
 * Level Zero.  Each card has a tile's power domain and then its own, and only the first names
 * its own when asked.  Card N is at 0000:3N:00.0, and the third is part of the processor.
 */
#define VENDOR	"intel"

#include <level_zero/zes_api.h>

#include "cards.h"

static struct _ze_device_handle_t {
	unsigned int index;
} cards[CARDS_MAX];

static struct _zes_pwr_handle_t {
	unsigned int card;
	ze_bool_t tile;
} domains[CARDS_MAX][2];

ze_result_t zeInit(ze_init_flags_t flags)
{
	return start_error(ZE_RESULT_ERROR_UNINITIALIZED);
}

ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *drivers)
{
	if (*count && drivers)
		*drivers = (ze_driver_handle_t)cards;
	*count = 1;
	return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *devices)
{
	uint32_t room = *count;

	*count = getenv("ZE_AFFINITY_MASK") ? 0 : count_cards();
	for (uint32_t i = 0; i < *count && i < room; i++) {
		cards[i].index = i;
		domains[i][0] = (struct _zes_pwr_handle_t){ i, 1 };
		domains[i][1] = (struct _zes_pwr_handle_t){ i, 0 };
		devices[i] = &cards[i];
	}
	return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceGetProperties(zes_device_handle_t device, zes_device_properties_t *card)
{
	if (!getenv("ZES_ENABLE_SYSMAN"))
		return ZE_RESULT_ERROR_UNINITIALIZED;
	if (card->stype != ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES || card->pNext)
		return ZE_RESULT_ERROR_INVALID_ARGUMENT;
	strcpy(card->core.name, "Stand-in I");
	strcpy(card->driverVersion, device->index ? "unknown" : "999.3");
	for (int i = 0; i < ZE_MAX_DEVICE_UUID_SIZE; i++)
		card->core.uuid.id[i] = 16 * device->index + i;
	card->core.flags = device->index == 2 ? ZE_DEVICE_PROPERTY_FLAG_INTEGRATED : 0;
	return ZE_RESULT_SUCCESS;
}

ze_result_t zesDevicePciGetProperties(zes_device_handle_t device, zes_pci_properties_t *pci)
{
	struct address at = address_of(device->index);

	pci->address = (zes_pci_address_t){ at.domain, at.bus, at.slot, at.function };
	return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceProcessesGetState(zes_device_handle_t device, uint32_t *count,
				       zes_process_state_t *processes)
{
	unsigned int pids[USERS_MAX], room = *count;

	*count = read_numbers(device->index, "users", pids, USERS_MAX);
	if (*count > room)
		return ZE_RESULT_ERROR_INVALID_SIZE;
	for (uint32_t i = 0; i < *count; i++)
		processes[i].processId = pids[i];
	return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceGetCardPowerDomain(zes_device_handle_t device, zes_pwr_handle_t *domain)
{
	if (device->index)
		return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
	*domain = &domains[0][1];
	return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceEnumPowerDomains(zes_device_handle_t device, uint32_t *count,
				      zes_pwr_handle_t *found)
{
	for (uint32_t i = 0; i < 2 && i < *count; i++)
		found[i] = &domains[device->index][i];
	*count = 2;
	return ZE_RESULT_SUCCESS;
}

ze_result_t zesPowerGetProperties(zes_pwr_handle_t domain, zes_power_properties_t *properties)
{
	properties->onSubdevice = domain->tile;
	return ZE_RESULT_SUCCESS;
}

ze_result_t zesPowerGetEnergyCounter(zes_pwr_handle_t domain, zes_power_energy_counter_t *counter)
{
	ze_result_t result = read_counter(domain->card, &counter->energy);

	counter->energy >>= domain->tile;
	counter->timestamp = 1;
	return result;
}
