// Preloaded, it keeps a server on loopback that would listen on every interface.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, __CONST_SOCKADDR_ARG argument, socklen_t size) {
  const struct sockaddr* address = argument.__sockaddr__;
  if (address->sa_family == AF_INET) {
    struct sockaddr_in four = *(const struct sockaddr_in*)address;
    four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return syscall(SYS_bind, socket, &four, sizeof four);
  }
  if (address->sa_family == AF_INET6) {
    struct sockaddr_in6 six = *(const struct sockaddr_in6*)address;
    if (!IN6_IS_ADDR_LOOPBACK(&six.sin6_addr))
      inet_pton(AF_INET6, "::ffff:127.0.0.1", &six.sin6_addr);
    return syscall(SYS_bind, socket, &six, sizeof six);
  }
  return syscall(SYS_bind, socket, address, size);
}
