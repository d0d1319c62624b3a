// SPDX-License-Identifier: GPL-2.0
#include "guest/guest.h"

int main(void)
{
	guest_halt(NULL);
}
