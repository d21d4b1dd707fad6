// SoftHSM with the faults of real devices. Build it with MODULE set to SoftHSM's library.
//
// The file that HSM_FAULT names is read at each call. It holds a word and a number:
//   limit N   refuses a message of more than N bytes
//   down N    fails once this process has made N signatures
//   hang 0    never answers
//   locked 0  refuses every login, as after too many wrong PINs

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef unsigned long Number;
typedef Number Sign(Number session, void *data, Number length, void *signature, Number *room);
typedef Number Login(Number session, Number user, void *pin, Number length);

// The table of PKCS #11 2.40, in which C_Login is the 19th function and C_Sign the 44th.
typedef struct {
  unsigned char version[2];
  void *before[18];
  Login *login;
  void *between[24];
  Sign *sign;
  void *after[24];
} Functions;

enum { DATA_LEN_RANGE = 0x21, DEVICE_ERROR = 0x30, PIN_LOCKED = 0xa4 };

static Functions real, wrapped;
static Number signatures;

static int has_fault(const char *wanted, Number *number) {
  char fault[16];
  FILE *file = fopen(getenv("HSM_FAULT"), "r");
  if (!file) return 0;
  int is_whole = fscanf(file, "%15s %lu", fault, number) == 2;
  fclose(file);
  return is_whole && !strcmp(fault, wanted);
}

static Number login(Number session, Number user, void *pin, Number length) {
  Number number;
  return has_fault("locked", &number) ? PIN_LOCKED : real.login(session, user, pin, length);
}

static Number sign(Number session, void *data, Number length, void *signature, Number *room) {
  Number number;
  if (has_fault("hang", &number)) pause();
  if (has_fault("limit", &number) && length > number) return DATA_LEN_RANGE;
  if (has_fault("down", &number) && signatures >= number) return DEVICE_ERROR;
  // A first call only asks for the signature's length.
  if (signature) signatures++;
  return real.sign(session, data, length, signature, room);
}

Number C_GetFunctionList(Functions **list) {
  Number (*get)(Functions **) = dlsym(dlopen(MODULE, RTLD_NOW), "C_GetFunctionList");
  Number result = get(list);
  wrapped = real = **list;
  wrapped.login = login;
  wrapped.sign = sign;
  *list = &wrapped;
  return result;
}
