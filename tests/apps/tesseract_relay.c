/* tesseract.exe for Wine: hands its input and its arguments to Linux's tesseract, and the answer back.
 * Wine starts a Linux program, but gives neither pipes to it nor a way to wait for it, so files do both.
 */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <windows.h>

static void copy(FILE *from, FILE *to) {
  for (int byte; (byte = fgetc(from)) != EOF;) fputc(byte, to);
  fclose(from);
  fclose(to);
}

int main(int count, char **words) {
  char name[64], line[1024] = "sh -c \"{ tesseract";
  STARTUPINFOA startup = {sizeof startup};
  PROCESS_INFORMATION process;
  int code = 1;
  _setmode(0, _O_BINARY);
  _setmode(1, _O_BINARY);
  sprintf(name, "Z:\\tmp\\ocr-%lu-%lu", GetCurrentProcessId(), GetTickCount());
  if (!CreateDirectoryA(name, NULL) || !SetCurrentDirectoryA(name)) return 1;
  copy(stdin, fopen("in", "wb"));
  for (int i = 1; i < count; i++) strcat(strcat(line, " "), words[i]);
  strcat(line, "; echo $? >code; } <in >out 2>errors; mv code ended\"");
  if (!CreateProcessA("Z:\\bin\\sh", line, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &process)) return 1;
  FILE *ended;
  while (!(ended = fopen("ended", "r"))) Sleep(20);
  fscanf(ended, "%d", &code);
  copy(fopen("out", "rb"), stdout);
  copy(fopen("errors", "rb"), stderr);
  return code;
}
