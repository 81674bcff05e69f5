#import "TetoObjC.h"

NSURLSessionDataTask *TetoMakeDataTask(NSURLSession *session, NSURLRequest *request) {
    @try {
        return [session dataTaskWithRequest:request];
    } @catch (NSException *exception) {
        return nil;
    }
}
