// SPDX-License-Identifier: GPL-2.0
#include "vm/parts.h"

const struct tier tier_vm = {};
