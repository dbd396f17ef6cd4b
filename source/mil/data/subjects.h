// Which column says whom or what a bag was taken from, such as a patient.
#pragma once

#include "sheaf/mil/data/names.h"
#include "sheaf/mil/data/outcome.h"

namespace sheaf::mil {

/// Whether a column is a subject's by its name, and its values do not belie that.
bool IsNamedAsSubject(const Fact& fact, const Name& name);

/// How strongly a column behaves as a subject's does, or 0: many values, each shared by a few bags,
/// which have one label. A category has few values, and a measurement that decides the label gives
/// the same one to neighbouring values. More is asked of it the more `columns` are tried.
double EvidenceOfSubject(const Fact& fact, const Name& name, const Outcome& outcome,
                         int64_t columns);

/// Whether numbers count from such as 0, 1 or 101 without a gap.
bool CountsUp(const Fact& fact);

/// The patient in each bag's name, where they are TCGA's barcodes.
std::optional<Fact> PatientsOfBarcodes(const Cohort& data);

/// What the bags' names start with, up to their first separator, their second and so on.
std::vector<Fact> PrefixesOfNames(const Cohort& data);

}  // namespace sheaf::mil
