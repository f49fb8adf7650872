// Makes one system call for each pair of arguments, and ignores failures. Linked statically, it is
// a program that the preloaded library cannot see into.
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

static void put(int file, const char* text) {
  if (write(file, text, strlen(text)) >= 0) close(file);
}

int main(int count, char** words) {
  for (int i = 1; i + 1 < count; i += 2) {
    const char* action = words[i];
    char path[4096];
    snprintf(path, sizeof path, "%s", words[i + 1]);
    if (words[i + 1][0] == '~') snprintf(path, sizeof path, "%s%s", getenv("HOME"), words[i + 1] + 1);
    // A path that is written with bars is not replaced in the command line.
    for (char* at = path; (at = strchr(at, '|')) != NULL;) *at = '/';

    if (!strcmp(action, "write")) put(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644), "new");
    if (!strcmp(action, "truncate") && truncate(path, 1) != 0) perror(path);
    if (!strcmp(action, "read")) close(open(path, O_RDONLY));
    if (!strcmp(action, "unlink")) unlink(path);
    if (!strcmp(action, "rename")) rename(path, "taken");
    if (!strcmp(action, "mkdir")) mkdir(path, 0755);
    if (!strcmp(action, "chmod")) chmod(path, 0600);
    if (!strcmp(action, "fchmod")) fchmod(open(path, O_RDONLY), 0600);
    if (!strcmp(action, "touch")) utimensat(AT_FDCWD, path, NULL, 0);
    if (!strcmp(action, "setxattr")) setxattr(path, "user.mark", "1", 1, 0);
    if (!strcmp(action, "call")) {
      struct sockaddr_un address = {AF_UNIX};
      strncpy(address.sun_path, path, sizeof address.sun_path - 1);
      if (connect(socket(AF_UNIX, SOCK_STREAM, 0), (void*)&address, sizeof address) != 0) return 1;
    }
    if (!strcmp(action, "serve")) {
      struct sockaddr_in address = {AF_INET, htons(atoi(path)), {htonl(INADDR_LOOPBACK)}};
      if (bind(socket(AF_INET, SOCK_STREAM, 0), (void*)&address, sizeof address) != 0) return 1;
      usleep(300000);
    }
  }
  return 0;
}
