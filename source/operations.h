// The table of operations, for a binding to another language or library. These headers are public.
#pragma once

#include "sheaf/operations/array.h"
#include "sheaf/operations/columns.h"
#include "sheaf/operations/evaluate.h"
#include "sheaf/operations/fingerprint.h"
#include "sheaf/operations/hosted.h"
#include "sheaf/operations/in_place.h"
#include "sheaf/operations/length.h"
#include "sheaf/operations/operation.h"
#include "sheaf/operations/options.h"
#include "sheaf/operations/sketch.h"
#include "sheaf/operations/tables.h"
#include "sheaf/sheaf.h"
