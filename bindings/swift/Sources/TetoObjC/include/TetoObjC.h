#import <Foundation/Foundation.h>

/// A new task, or nil if the session has been invalidated. That raises an exception, which Swift cannot catch.
NSURLSessionDataTask *_Nullable TetoMakeDataTask(NSURLSession *_Nonnull session, NSURLRequest *_Nonnull request);
