// Sheaf::mil_read, which finds bags in tables, ARFF files and folders, and all of Sheaf::mil.
#pragma once

#include "sheaf/mil.h"
#include "sheaf/mil/read/open.h"
