// Checks each load and store that a kernel makes.
#pragma once

#include "../prelude/runtime.h"

void reset_access_checks(const standin::Kernel& kernel);
