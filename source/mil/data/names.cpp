#include "sheaf/mil/data/names.h"

#include <algorithm>
#include <cctype>

#include "sheaf/mil/base/text.h"

namespace sheaf::mil {
namespace {

constexpr std::string_view kSubjects =
    "animal case child client customer donor individual indiv mouse participant pat patient person "
    "proband pt rat respondent speaker subj subject user volunteer";
constexpr std::string_view kIdWords =
    "barcode code id identifier ids idx index key name no nr num number uid uuid";
constexpr std::string_view kEndpoints = "css dfi dfs dmfs dss efs os pfi pfs rfs ttp";
constexpr std::string_view kTimeWords =
    "day days duration followup futime month months mos time times tte week weeks year years yrs";
constexpr std::string_view kCensoring = "cens censor censored censoring censorship cnsr";
constexpr std::string_view kDeaths = "dead death deceased died";

/// Whether `holds` is true of a word in `list`.
template <class Holds>
bool AnyWordOf(std::string_view list, const Holds& holds) {
  for (size_t first = 0, end = 0; first < list.size(); first = end + 1) {
    end = std::min(list.find(' ', first), list.size());
    if (holds(list.substr(first, end - first))) return true;
  }
  return false;
}

bool IsAmong(std::string_view word, std::string_view list) {
  return AnyWordOf(list, [&](std::string_view listed) { return listed == word; });
}

std::string_view WithoutNumber(std::string_view word) {
  return word.substr(0, word.find_last_not_of("0123456789") + 1);
}

}  // namespace

Name::Name(std::string_view name) {
  unsigned char before = ' ';
  const auto is_gap = [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; };
  for (const unsigned char c : name) {
    if (!is_gap(c)) {
      if (is_gap(before) || (std::islower(before) != 0 && std::isupper(c) != 0))
        words_.emplace_back();
      words_.back() += static_cast<char>(c);
    }
    before = c;
  }
  for (std::string& word : words_) joined_ += word = Lower(word);
}

bool Name::Is(std::string_view list) const { return IsAmong(joined_, list); }

bool Name::Has(std::string_view list) const {
  return Is(list) || std::ranges::any_of(words_, [&](const std::string& word) {
           return IsAmong(word, list) || IsAmong(WithoutNumber(word), list);
         });
}

bool Name::IsId() const {
  return IsSubjectId() || Is("rowid recordid") ||
         (!words_.empty() &&
          (IsAmong(words_.back(), "accession barcode guid id idx uid uuid") || words_[0] == "id"));
}

bool Name::IsIndex() const {
  return Is("index rowindex rowno rownum rownumber") ||
         (words_.size() > 1 && words_[0] == "unnamed" && WithoutNumber(words_[1]).empty());
}

bool Name::IsSubject() const { return Is(kSubjects) && !Is("child pat pt"); }

bool Name::IsSubjectId() const {
  if (Is("eid mrn pid ptid submitterid usubjid")) return true;
  if (words_.size() == 2 && words_[0] == "id") return IsAmong(words_[1], kSubjects);
  if (words_.size() > 2 && IsAmong(words_.back(), "barcode id uuid"))
    return IsAmong(words_[words_.size() - 2], kSubjects);
  return AnyWordOf(kSubjects, [&](std::string_view subject) {
    return joined_.starts_with(subject) && IsAmong(joined_.substr(subject.size()), kIdWords);
  });
}

bool Name::IsMeasurement() const {
  return Has(kTimeWords) ||
         Has("age amount bmi conc concentration count dose grade height length level mass n ph "
             "pressure price rate score size stage temp temperature total volume weight");
}

bool Name::IsName() const { return Is("filename filepath name path"); }

bool Name::IsDate() const {
  return !words_.empty() && (IsAmong(words_.back(), "date datetime timestamp") ||
                             (words_.size() > 1 && words_[0] == "date" && words_[1] == "of"));
}

bool Name::IsBirth() const { return Has("birth birthdate birthday born dateofbirth dob"); }

bool Name::IsClock() const {
  return IsDate() || Is("day hour minute month step t time timestep ts week year");
}

bool Name::IsSplit() const {
  return IsAmong(WithoutNumber(joined_), "datasplit partition split splits traintest") ||
         Is("traintestsplit trainvaltest");
}

bool Name::IsFold() const {
  return IsAmong(WithoutNumber(joined_), "cvfold fold foldid foldidx folds kfold testfold");
}

bool Name::IsTime() const {
  return !Has("age birth") &&
         (Has(kTimeWords) || Has(kEndpoints) || Has("follow ostime surv survival survtime"));
}

bool Name::IsEvent() const {
  if (Has(kTimeWords) || Has("family history prior risk score")) return false;
  return Has(kCensoring) || Has(kDeaths) || Has(kEndpoints) ||
         Has("alive event fustat progressed progression recurrence relapse survived") ||
         WithoutNumber(joined_) == "status" || (Has("status") && Has("surv survival vital"));
}

std::optional<bool> Name::MeaningOfOne() const {
  const bool is_negated = Has("free no non not");
  if (Has(kCensoring) || Has("alive living survived")) return is_negated;
  if (Has(kDeaths) || Has("event")) return !is_negated;
  return std::nullopt;
}

bool Name::IsOutcome() const {
  return Has("censored censorship cnsr followup survival") ||
         Is("deathtime ostime outcome survtime vitalstatus") ||
         (Has(kTimeWords) && (Has(kDeaths) || Has("follow surv"))) ||
         (Has(kEndpoints) && (Has(kTimeWords) || Has(kCensoring) || Has("event status")));
}

bool Name::IsOutcomeOfSurvival() const {
  const bool is_time_to = Has(kTimeWords) && Has("contact event progression recurrence relapse");
  return IsOutcome() || IsEvent() || is_time_to ||
         IsAmong(WithoutNumber(joined_), "days duration futime months time tte");
}

int Name::Sign() const {
  if (Has("absent alive benign clean control ctrl false genuine ham healthy legit legitimate "
          "living low mss neg negative no non none normal not ok pmmr wild wildtype wt") ||
      Is("n"))
    return -1;
  return Has(
      "abnormal active anomaly cancer case dead deceased disease diseased dmmr fraud high "
      "malignant msi msih mut mutant mutated pos positive present spam true tumor tumour "
      "yes");
}

bool Name::Recalls(const Name& other) const {
  return std::ranges::any_of(other.words_, [&](const std::string& word) {
    return word.size() > 2 && !IsAmong(word, "class status type") && Has(word);
  });
}

}  // namespace sheaf::mil
