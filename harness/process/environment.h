#pragma once

#include <map>
#include <string>

namespace nightbench {

using Environment = std::map<std::string, std::string>;

// Everything that this process was given. For the user's own commands; never to be stored.
Environment CurrentEnvironment();

// What every worker starts from: PATH, HOME, TMPDIR, the locale and the like. Nothing else is
// inherited, so that a shell and cron measure the same thing and no secret reaches a worker's log.
Environment BasicEnvironment();

// The part of that which decides the files that a worker reads: PATH and the locale.
Environment FileChoosingEnvironment();

// The variables of this process that choose or tune libraries (LD_PRELOAD, PYTHONPATH, ONEDNN_*
// and so on). They belong to a build: it records them and hands them to its workers.
Environment TuningEnvironment();

// Whether a variable lists files or folders to take code from.
bool IsSearchPath(const std::string& name);

}  // namespace nightbench
