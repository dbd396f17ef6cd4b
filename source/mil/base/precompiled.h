// The headers that nearly every folder of the MIL library reads.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <future>
#include <iomanip>
#include <map>
#include <numeric>
#include <set>
#include <stop_token>
#include <unordered_map>

#include "sheaf/sheaf.h"
