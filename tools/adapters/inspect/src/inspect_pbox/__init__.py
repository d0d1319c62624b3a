# SPDX-License-Identifier: GPL-2.0
"""Inspect's sandbox type "pbox".  Documentation/inspect.rst is its manual."""
