// An AppKit window for the contract suite.
// Build: clang -fobjc-arc -framework Cocoa contract_mac.m
#import <Cocoa/Cocoa.h>

static NSTextField *status;

static void say(NSString *what) { status.stringValue = [@"Status: " stringByAppendingString:what]; }

@interface Pad : NSTextField
@property NSPoint pressedAt;
@end

@implementation Pad
- (void)mouseDown:(NSEvent *)event { self.pressedAt = event.locationInWindow; }
- (void)mouseUp:(NSEvent *)event {
  NSPoint at = event.locationInWindow;
  BOOL moved = hypot(at.x - self.pressedAt.x, at.y - self.pressedAt.y) >= 30;
  say(moved ? @"drag" : event.clickCount > 1 ? @"double" : @"click");
}
- (void)rightMouseDown:(NSEvent *)event { say(@"right"); }
- (void)scrollWheel:(NSEvent *)event { say(@"wheel"); }
@end

@interface Actions : NSObject
@property int presses;
@end

@implementation Actions
- (void)count:(id)sender { say([NSString stringWithFormat:@"count %d", ++self.presses]); }
- (void)ping:(id)sender { say(@"ping"); }
- (void)ask:(id)sender {
  NSAlert *alert = [NSAlert new];
  alert.messageText = @"Go on?";
  [alert addButtonWithTitle:@"Yes"];
  alert.window.title = @"Question";
  [alert runModal];
  say(@"answered");
}
@end

static NSMenu *addMenu(NSString *title) {
  NSMenu *menu = [[NSMenu alloc] initWithTitle:title];
  [NSApp.mainMenu addItemWithTitle:title action:NULL keyEquivalent:@""].submenu = menu;
  return menu;
}

int main(void) {
  static Actions *actions;
  static NSWindow *window;
  actions = [Actions new];
  [NSApplication.sharedApplication setActivationPolicy:NSApplicationActivationPolicyRegular];
  NSApp.mainMenu = [NSMenu new];
  addMenu(@"Contract");
  [addMenu(@"File") addItemWithTitle:@"Ping" action:@selector(ping:) keyEquivalent:@""].target = actions;
  NSMenu *edit = addMenu(@"Edit");
  [edit addItemWithTitle:@"Select All" action:@selector(selectAll:) keyEquivalent:@"a"];
  [edit addItemWithTitle:@"Copy" action:@selector(copy:) keyEquivalent:@"c"];
  [edit addItemWithTitle:@"Paste" action:@selector(paste:) keyEquivalent:@"v"];

  NSTextField *field = [NSTextField textFieldWithString:@""];
  NSSecureTextField *password = [NSSecureTextField new];
  password.stringValue = @"hunter2";
  NSButton *locked = [NSButton buttonWithTitle:@"Locked" target:nil action:NULL];
  locked.enabled = NO;
  NSPopUpButton *colour = [[NSPopUpButton alloc] initWithFrame:NSZeroRect pullsDown:NO];
  [colour addItemsWithTitles:@[ @"Red", @"Green", @"Blue" ]];
  Pad *pad = [Pad labelWithString:@"Pad"];
  pad.drawsBackground = YES;
  pad.backgroundColor = [NSColor colorWithDeviceRed:1 green:0 blue:0 alpha:1];
  status = [NSTextField labelWithString:@"Status: ready"];
  NSArray<NSView *> *views = @[
    field, password, [NSButton checkboxWithTitle:@"Agree" target:nil action:NULL],
    [NSButton buttonWithTitle:@"Count" target:actions action:@selector(count:)], locked,
    [NSButton buttonWithTitle:@"Ask" target:actions action:@selector(ask:)],
    [NSSlider sliderWithValue:0 minValue:0 maxValue:100 target:nil action:NULL], colour, pad, status
  ];

  window = [[NSWindow alloc] initWithContentRect:NSMakeRect(120, 140, 400, 460)
                                       styleMask:NSWindowStyleMaskTitled
                                         backing:NSBackingStoreBuffered
                                           defer:NO];
  window.title = @"Contract";
  CGFloat y = 455;
  for (NSView *view in views) {
    CGFloat height = view == pad ? 90 : 26;
    view.frame = NSMakeRect(20, y -= height + 10, 360, height);
    [window.contentView addSubview:view];
  }
  [NSEvent addLocalMonitorForEventsMatchingMask:NSEventMaskKeyDown
                                        handler:^NSEvent *(NSEvent *event) {
                                          if (event.keyCode != 0x60) return event;
                                          say(@"f5");
                                          return nil;
                                        }];
  [window makeKeyAndOrderFront:nil];
  [window makeFirstResponder:field];
  [NSApp activateIgnoringOtherApps:YES];
  [NSApp run];
}
