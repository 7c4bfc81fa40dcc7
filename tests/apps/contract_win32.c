/* A Win32 window of standard controls, for the contract suite and the Windows product tests.
 *
 *   contract_win32            Save adds what the form holds to the file `saved`, as one line
 *   contract_win32 painted    a window with no controls, which draws its words and notes a click in `saved`
 *
 * Build: gcc -municode -mwindows contract_win32.c -lcomctl32
 */
#include <windows.h>
#include <commctrl.h>
#include <stdio.h>
#include <stdlib.h>
#include <windowsx.h>

enum { NAME = 100, SECRET, NOTES, AGREE, COLOUR, SIZES, LEVEL, COUNT, LOCKED, ASK, SAVE, HANG, PAD, STATUS, PING };

static HWND form;
/* What the form has been told of. A change that was made behind its back is not in here. */
static wchar_t name[256], notes[1024];
static int colour, size = -1, level;

static void say(const wchar_t *what, int number) {
  wchar_t line[64];
  wsprintfW(line, number ? L"Status: %s %d" : L"Status: %s", what, number);
  SetDlgItemTextW(form, STATUS, line);
}

static void append(const wchar_t *line) {
  char bytes[8192];
  FILE *file = fopen("saved", "ab");
  WideCharToMultiByte(CP_UTF8, 0, line, -1, bytes, sizeof bytes, NULL, NULL);
  fprintf(file, "%s\n", bytes);
  fclose(file);
}

static void save(void) {
  static int saves;
  wchar_t secret[64], line[1025];
  GetDlgItemTextW(form, SECRET, secret, 64);
  wsprintfW(line, L"%s|%s|%s|agree %d|colour %d|size %d|level %d", name, secret, notes,
            IsDlgButtonChecked(form, AGREE), colour, size, level);
  append(line);
  say(L"saved", ++saves);
}

static void command(int id, int notice, HWND control) {
  static int presses;
  if (id == NAME && notice == EN_CHANGE) GetWindowTextW(control, name, 256);
  if (id == NOTES && notice == EN_CHANGE) GetWindowTextW(control, notes, 512);
  if (id == COLOUR && notice == CBN_SELCHANGE) colour = ComboBox_GetCurSel(control);
  if (id == SIZES && notice == LBN_SELCHANGE) size = ListBox_GetCurSel(control);
  if (id == COUNT) say(L"count", ++presses);
  if (id == PING) say(L"ping", 0);
  if (id == SAVE) save();
  if (id == HANG) Sleep(INFINITE);
  if (id == ASK && MessageBoxW(form, L"Go on?", L"Question", MB_YESNO) == IDYES) say(L"answered", 0);
}

static LRESULT CALLBACK on_form(HWND window, UINT message, WPARAM first, LPARAM second) {
  static HWND focus;
  if (message == WM_COMMAND) command(LOWORD(first), HIWORD(first), (HWND)second);
  if (message == WM_HSCROLL) level = SendMessageW((HWND)second, TBM_GETPOS, 0, 0);
  if (message == WM_ACTIVATE && LOWORD(first) == WA_INACTIVE && IsChild(window, GetFocus())) focus = GetFocus();
  if (message == WM_SETFOCUS) SetFocus(focus ? focus : GetDlgItem(window, NAME));
  if (message == WM_DESTROY) PostQuitMessage(0);
  if (message == WM_CTLCOLORSTATIC && GetDlgCtrlID((HWND)second) == PAD) {
    SetDCBrushColor((HDC)first, RGB(255, 0, 0));
    SetBkMode((HDC)first, TRANSPARENT);
    return (LRESULT)GetStockObject(DC_BRUSH);
  }
  return DefWindowProcW(window, message, first, second);
}

/* Sees the keys and the pointer before any control does. Returns whether it used the message up. */
static BOOL intercept(MSG *message) {
  static int pressed_at = -1;
  int x = GET_X_LPARAM(message->lParam), y = GET_Y_LPARAM(message->lParam);
  if (message->message == WM_KEYDOWN && message->wParam == VK_F5) say(L"f5", 0);
  if (message->message == WM_KEYDOWN && message->wParam == 'A' && GetKeyState(VK_CONTROL) < 0) {
    Edit_SetSel(message->hwnd, 0, -1);
    return TRUE;
  }
  if (message->message == WM_MOUSEWHEEL) say(L"wheel", 0);
  if (message->hwnd != GetDlgItem(form, PAD)) return FALSE;
  if (message->message == WM_LBUTTONDOWN) pressed_at = x + y;
  if (message->message == WM_LBUTTONDBLCLK) pressed_at = -1, say(L"double", 0);
  if (message->message == WM_LBUTTONUP && pressed_at >= 0) say(abs(x + y - pressed_at) < 30 ? L"click" : L"drag", 0);
  if (message->message == WM_RBUTTONUP) say(L"right", 0);
  return FALSE;
}

static HWND add(const wchar_t *kind, const wchar_t *text, DWORD style, int id, int x, int y, int width, int height) {
  return CreateWindowW(kind, text, WS_CHILD | WS_VISIBLE | style, x, y, width, height, form, (HMENU)(INT_PTR)id, NULL,
                       NULL);
}

static HWND labelled(const wchar_t *label, const wchar_t *kind, DWORD style, int id, int y, int height) {
  add(L"Static", label, 0, -1, 10, y, 85, 22);
  return add(kind, L"", WS_TABSTOP | WS_BORDER | style, id, 100, y, 280, height);
}

static void fill(void) {
  const wchar_t *colours[] = {L"Red", L"Green", L"Blue"}, *buttons[] = {L"Count", L"Locked", L"Ask", L"&Save", L"Hang"};
  HMENU bar = CreateMenu(), file = CreatePopupMenu();
  AppendMenuW(file, MF_STRING, PING, L"&Ping");
  AppendMenuW(bar, MF_POPUP, (UINT_PTR)file, L"&File");
  SetMenu(form, bar);

  labelled(L"&Name:", L"Edit", ES_AUTOHSCROLL, NAME, 10, 24);
  SetWindowTextW(labelled(L"Password:", L"Edit", ES_PASSWORD, SECRET, 40, 24), L"hunter2");
  labelled(L"Notes:", L"Edit", ES_MULTILINE | ES_WANTRETURN | ES_AUTOVSCROLL, NOTES, 70, 56);
  add(L"Button", L"Agree", WS_TABSTOP | BS_AUTOCHECKBOX, AGREE, 100, 130, 100, 24);
  HWND combo = labelled(L"Colour:", L"ComboBox", CBS_DROPDOWNLIST, COLOUR, 160, 120);
  for (int i = 0; i < 3; i++) ComboBox_AddString(combo, colours[i]);
  ComboBox_SetCurSel(combo, 0);
  HWND list = add(L"ListBox", L"", WS_TABSTOP | WS_BORDER | WS_VSCROLL | LBS_NOTIFY, SIZES, 100, 192, 280, 56);
  for (int i = 0; i < 300; i++) {
    wchar_t text[16];
    wsprintfW(text, L"Size %d", i);
    ListBox_AddString(list, text);
  }
  labelled(L"Level:", TRACKBAR_CLASSW, 0, LEVEL, 254, 28);
  for (int i = 0; i < 5; i++) add(L"Button", buttons[i], WS_TABSTOP, COUNT + i, 10 + 75 * i, 290, 70, 28);
  EnableWindow(GetDlgItem(form, LOCKED), FALSE);
  add(L"Static", L"Pad", SS_NOTIFY, PAD, 10, 326, 370, 90);
  add(L"Static", L"Status: ready", 0, STATUS, 10, 422, 370, 22);
}

static LRESULT CALLBACK on_painted(HWND window, UINT message, WPARAM first, LPARAM second) {
  static const wchar_t *said = L"Waiting";
  static const RECT word = {40, 120, 200, 160};
  if (message == WM_LBUTTONUP && PtInRect(&word, (POINT){GET_X_LPARAM(second), GET_Y_LPARAM(second)})) {
    append(said = L"Finished");
    InvalidateRect(window, NULL, TRUE);
  }
  if (message == WM_PAINT) {
    PAINTSTRUCT paint;
    HDC page = BeginPaint(window, &paint);
    HFONT font = CreateFontW(24, 0, 0, 0, FW_NORMAL, 0, 0, 0, 0, 0, 0, ANTIALIASED_QUALITY, 0, L"Arial");
    HGDIOBJ before = SelectObject(page, font);
    SetBkMode(page, TRANSPARENT);
    TextOutW(page, 50, 40, said, lstrlenW(said));
    TextOutW(page, 50, 128, L"Continue", 8);
    DeleteObject(SelectObject(page, before));
    EndPaint(window, &paint);
  }
  return on_form(window, message, first, second);
}

int WINAPI wWinMain(HINSTANCE program, HINSTANCE earlier, wchar_t *words, int show) {
  BOOL painted = wcsstr(words, L"painted") != NULL;
  WNDCLASSW kind = {.lpfnWndProc = painted ? on_painted : on_form, .hInstance = program, .lpszClassName = L"Form",
                    .hCursor = LoadCursor(NULL, IDC_ARROW), .hbrBackground = (HBRUSH)(COLOR_BTNFACE + 1)};
  InitCommonControls();
  RegisterClassW(&kind);
  form = CreateWindowW(L"Form", painted ? L"Painted" : L"Contract", WS_OVERLAPPEDWINDOW, 80, 60, 410, 520, NULL, NULL,
                       program, NULL);
  if (!painted) fill();
  ShowWindow(form, SW_SHOWNORMAL);
  for (MSG message; GetMessageW(&message, NULL, 0, 0) > 0;) {
    if (intercept(&message) || IsDialogMessageW(form, &message)) continue;
    TranslateMessage(&message);
    DispatchMessageW(&message);
  }
  return 0;
}
