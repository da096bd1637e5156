#pragma once

#include <ctime>
#include <string>

namespace nightbench {

// Unix time. time(2) can lag a timer that has just fired; this does not.
long Now();

// In the local time zone, as it is set now.
std::tm LocalTime(long time);

// "2027-01-02 02:30:00 CET"
std::string FormatTime(long time);

}  // namespace nightbench
