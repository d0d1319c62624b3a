// SPDX-License-Identifier: GPL-2.0
/* NVML.  Card N has the minor number N + 4: the two need not agree. */
#define VENDOR	"nvidia"

#include "cards.h"
#include "meter/nvml_abi.h"

static struct nvmlDevice_st {
	unsigned int index;
} cards[CARDS_MAX];

static int started;

static nvmlReturn_t give(char *text, unsigned int size, const char *value)
{
	return snprintf(text, size, "%s", value) < size ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlInit_v2(void)
{
	nvmlReturn_t result = start_error(NVML_ERROR_DRIVER_NOT_LOADED);

	started = !result;
	return result;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
	switch (result) {
	case NVML_ERROR_NOT_SUPPORTED:
		return "Not Supported";
	case NVML_ERROR_GPU_IS_LOST:
		return "GPU is lost";
	case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
		return "Driver/library version mismatch";
	default:
		return "Unknown Error";
	}
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int size)
{
	return give(version, size, "999.1");
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *count)
{
	*count = count_cards();
	return started ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device)
{
	if (index >= count_cards())
		return NVML_ERROR_INVALID_ARGUMENT;
	*device = &cards[index];
	cards[index].index = index;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int size)
{
	return give(name, size, "Stand-in N");
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int size)
{
	char text[64];

	snprintf(text, sizeof(text), "GPU-abcdef00-1111-2222-3333-%012u", device->index);
	return give(uuid, size, text);
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned int *minor)
{
	*minor = device->index + 4;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
	struct address at = address_of(device->index);

	*pci = (nvmlPciInfo_t){ .domain = at.domain, .bus = at.bus, .device = at.slot };
	snprintf(pci->busId, sizeof(pci->busId), "%08X:%02X:%02X.%X", at.domain, at.bus, at.slot,
		 at.function);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *mj)
{
	uint64_t counter = 0;
	nvmlReturn_t result = read_counter(device->index, &counter);

	if (!result)
		*mj = counter;
	return result;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
						     nvmlProcessInfo_t *processes)
{
	unsigned int pids[USERS_MAX], room = *count;

	*count = read_numbers(device->index, "users", pids, USERS_MAX);
	if (*count > room)
		return NVML_ERROR_INSUFFICIENT_SIZE;
	for (unsigned int i = 0; i < *count; i++)
		processes[i] = (nvmlProcessInfo_t){ .pid = pids[i] };
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
						      nvmlProcessInfo_t *processes)
{
	*count = 0;
	return NVML_SUCCESS;
}
