// Sheaf::mil, which learns from bags that have a label each, and all of Sheaf. The headers listed
// here are its public ones.
#pragma once

#include "sheaf/mil/dataset.h"
#include "sheaf/mil/documents.h"
#include "sheaf/mil/model.h"
#include "sheaf/mil/options.h"
#include "sheaf/mil/results.h"
#include "sheaf/mil/train.h"
#include "sheaf/sheaf.h"
