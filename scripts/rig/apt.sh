# shellcheck shell=bash
# A private apt, which leaves the machine's sources and lists alone. Sourced; each "apt" is a folder.

# Prints "URI SUITE" for the distribution's own archives. Third-party repositories are not needed and may be down.
apt_archives() {
  # shellcheck disable=SC2016 # apt expands these
  apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' |
    awk -v own="^($(os_release VERSION_CODENAME)|(old)*stable)(-updates|-security)?\$" \
      '$2 ~ own && $3 == "main" && tolower($1) ~ /debian|ubuntu|mirror/ && $1 !~ /ppa/ && !seen[$2]++ {
         sub(/\/$/, "", $1); print $1, $2
       }'
}

apt_mirror() { apt_archives | awk '$2 !~ /-/ && !found++ { print $1 }'; }

# apt_init APT ARCHITECTURES, with "URI SUITE" lines on stdin
apt_init() {
  local apt=$1 architectures=$2 id components=main uri suite
  id=$(os_release ID)
  [[ $id != ubuntu ]] || components='main universe'
  mkdir -p "$apt"/{lists/partial,cache/archives/partial,empty}
  while read -r uri suite; do
    echo "deb [signed-by=/usr/share/keyrings/$id-archive-keyring.gpg target=Packages] $uri $suite $components"
  done >"$apt/sources.list"
  cat >"$apt/apt.conf" <<CONF
Dir::Etc::SourceList "$apt/sources.list";
Dir::Etc::SourceParts "$apt/empty";
Dir::State::Lists "$apt/lists";
Dir::Cache "$apt/cache";
Dir::Cache::pkgcache "pkgcache.bin";
APT::Architectures "$architectures";
APT::Default-Release "";
APT::Sandbox::User "$(id -un)";
Acquire::Retries "3";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
CONF
  apt-get -qq -c "$apt/apt.conf" update --error-on=any
}

# apt_unpack APT DIR PACKAGE...: unpacks packages without their dependencies, and runs none of their scripts.
apt_unpack() {
  local apt=$1 dir=$2 debs deb
  shift 2
  debs=$(mktemp -d "$apt/debs.XXXXXX")
  (cd "$debs" && apt-get -qq -c "$apt/apt.conf" download "$@")
  mkdir -p "$dir"
  for deb in "$debs"/*.deb; do dpkg -x "$deb" "$dir"; done
}

# apt_install APT PACKAGE...
apt_install() {
  local apt=$1
  shift
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -c "$apt/apt.conf" -o DPkg::Lock::Timeout=120 \
    install --no-install-recommends --no-remove "$@" >/dev/null
}
