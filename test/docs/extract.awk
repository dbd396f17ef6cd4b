# Turns the C++ blocks of each Markdown page into one test. A line such as
# `std::cout << x;  // [1, 2]` becomes a check that the output starts as the comment does.
BEGIN { print "#include \"docs/page.h\"" }
FNR == 1 {
  if (NR > 1) print "}"
  page = FILENAME
  sub(/\/reference\//, "/reference_", page)
  gsub(/^.*\/|\.md$|-/, "", page)
  print "TEST_F(Page, " page ") {"
}
/^```/ {
  inside = $0 == "```cpp"
  if (inside) print "#line " FNR + 1 " \"" FILENAME "\""
  next
}
!inside { next }
/^#include/ { $0 = "" }
/^ *std::cout << .*; +\/\/ / {
  sub(/std::cout << /, "EXPECT_THAT(Printed(")
  sub(/; +\/\/ /, "), testing::StartsWith(\"")
  $0 = $0 "\"));"
}
{ print }
END { print "}" }
